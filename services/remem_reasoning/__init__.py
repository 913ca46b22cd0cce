"""The reasoning service: holds debates on live bars, and keeps their transcripts."""
