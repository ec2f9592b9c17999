"""One file a method, holding its learner and its model."""
