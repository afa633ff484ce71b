"""The samplers for multilevel models, and the groups' effects that go with their draws."""
