"""The context, job and task tools, served over the Model Context Protocol."""
