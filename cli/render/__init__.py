"""Results, reports and tables, as the terminal and other programs get them."""
