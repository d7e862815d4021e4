# Every run names a model. The reference adapter never calls this one.
rules:
  - error: 500
