"""The scripts that fit every table and weight file in the package."""
