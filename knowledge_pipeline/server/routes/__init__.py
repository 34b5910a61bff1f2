"""The HTTP routes, a module for each job. Each lists its `routers`, all of which are made by `auth.guarded`."""
