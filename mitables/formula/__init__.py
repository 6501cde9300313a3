"""From a formula's text to terms, each factor with its transform."""
