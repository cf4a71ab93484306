"""The processes behind `bayesgate serve`: one keeper, and the workers that it supervises."""
