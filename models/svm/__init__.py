"""Support vector machines: classification and regression on one SMO solver."""
