# A budget is a write too, and gets a key of its own.
from common import quattrino

quattrino("/tasks", {"name": "Paper", "amount_minor": 5000}, "task-paper-2030")
