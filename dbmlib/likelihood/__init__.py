"""Section 4.1: log Z and log P(v), exactly and by AIS."""
