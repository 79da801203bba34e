"""What every modality shares. Data flows one way: a batch, its signals, their fusion, a calibrated verdict."""
