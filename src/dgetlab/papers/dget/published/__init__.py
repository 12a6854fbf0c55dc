"""The experiments behind the paper's printed figures, and the changes that lead from them to the text's setting."""
