"""The cartoon that stored models of filter format 2 look at. No release is drawn with it."""
