"""Wikipedia input: dumps, language links, and sentence extraction from wikitext."""
