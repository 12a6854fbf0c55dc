"""Check that a user-defined method satisfies the method contract, with short runs on stubs."""
