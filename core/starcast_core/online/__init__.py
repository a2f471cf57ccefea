"""What runs earn with real users, and trials of one run against another."""
