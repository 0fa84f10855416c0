"""Serving the PeriodicJobRuns that ask for a resource's runs, and making those that it asks for."""
