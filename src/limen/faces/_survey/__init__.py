"""The one way in for faces: from photos and videos to tracks, and whose each one is."""
