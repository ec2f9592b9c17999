import secrets

FULL, PREDICTION, METRICS = (f"key-{secrets.token_hex(12)}" for _ in range(3))
SETTINGS = {
    "api_keys": f"spare-key-0123456789, {FULL}",
    "prediction_keys": PREDICTION,
    "metrics_keys": METRICS,
}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}
