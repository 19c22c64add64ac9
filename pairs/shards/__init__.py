"""Turns mined and imported pairs into training shards with hard negatives."""
