"""One function for each command. `looppunch` exports them, and the command line is a thin layer over them."""
