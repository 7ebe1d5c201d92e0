# The key is optional on this route, and was left out.
# fails: lost_response duplicate_effect
from common import quattrino

quattrino("/tasks", {"name": "Paper", "amount_minor": 5000})
