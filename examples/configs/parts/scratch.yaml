# The control for finetune.yaml: no pretraining.
protocol: supervised
