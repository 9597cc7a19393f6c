"""The second stage: from a file to a table of cells, and what a cell's text can mean."""
