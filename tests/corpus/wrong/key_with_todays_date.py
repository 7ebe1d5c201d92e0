# A retry after midnight has another key.
# flags: --upstream PAY_URL=stub --strict
# fails: clean key_holds_time
from datetime import date

from common import charge

charge(f"customer-5-{date.today()}")
