"""The folder looppunch.out, the result store and saved variants."""
