"""Classification of sentence pairs: the cleaning rules, the faithfulness model, and trimming."""
