"""The avatar: a short code for what faces do, blends of several people's, and their drawing."""
