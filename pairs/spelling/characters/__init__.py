"""The character-level speller. It is independent of the language, which supplies `CharacterResources`."""
