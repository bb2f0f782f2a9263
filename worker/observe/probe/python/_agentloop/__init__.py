"""The probe: it tells the worker what a check's Python did.

While the check runs, the probe imports only modules that are built in or already loaded. Any other
would get ahead of a project's file of the same name, and so change whether the check passes.
That is why annotations are strings here.
"""
