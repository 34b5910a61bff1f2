"""The sources that libraries follow, and the files that each sweep found in them."""
