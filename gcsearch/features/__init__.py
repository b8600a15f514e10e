"""From pixels to Generalized Correlograms."""
