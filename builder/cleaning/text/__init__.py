"""The text rules: the analysis of one sentence, and the checks that compare two analyzed sentences."""
