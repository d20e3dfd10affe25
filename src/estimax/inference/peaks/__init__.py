"""Looking for the peaks of a posterior that a climb from the usual starts would miss."""
