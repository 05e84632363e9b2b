"""Which pairs belong together: template clusters, shared sentences, and the splits that keep them whole."""
