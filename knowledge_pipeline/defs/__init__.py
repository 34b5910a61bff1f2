"""The assets, checks, jobs, sensors and schedules. They use only what every Dagster instance offers.

`jobs` and each module in `assets` and `sensors` have a function `definitions(names)`, which `build_defs` calls.
"""
