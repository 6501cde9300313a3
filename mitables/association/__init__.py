"""The Pythagorean law: conditional information as interaction plus partial association."""
