"""Mining for alphabetic languages: candidates and features for each suspected misspelling."""
