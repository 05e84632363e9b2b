"""Word alignment: co-occurrence counts, translation lexicons, word links and named entities."""
