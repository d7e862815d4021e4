"""The conformance suite: real runs on a throwaway repository, against a scripted model."""
