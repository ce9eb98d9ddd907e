"""The call centre: the queue of alerts, and the orders that agents look up."""
