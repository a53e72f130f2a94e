"""From the spreadsheet as it was typed or exported to one row for each slide."""
