apiVersion: v2
name: ocrserve
description: OCR service on vLLM, for Ascend NPUs, NVIDIA GPUs and CPUs
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.25.0-0"
