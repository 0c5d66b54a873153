# TPE handles several objectives by itself.
defaults:
  - tpe
