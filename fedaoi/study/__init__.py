"""Local against federated against centralized learning, on the code that the services run."""
