"""Tables coming in and going out: reading, importing, exporting, writing and downloading."""
