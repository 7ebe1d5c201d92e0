# The key is new after a restart, but Delivr knows the order by its reference.
import uuid

from common import delivr

delivr("/orders", {"externalRef": "order-1001"}, str(uuid.uuid4()))
