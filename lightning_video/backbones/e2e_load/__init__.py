"""E2E-LOAD (Cao et al., ICCV 2023): https://arxiv.org/abs/2306.07703."""
