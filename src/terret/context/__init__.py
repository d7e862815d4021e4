"""The context compiler: collectors gather facts about a repository, and a renderer fits them to a budget."""
