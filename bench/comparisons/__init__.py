"""One module for each comparison that bench/run offers."""
