"""What became of orders: posted outcomes and imported histories."""
