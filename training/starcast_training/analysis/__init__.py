"""An analyst's tools: comparing models on splits of their choice, and looking into a fit."""
