"""The counters that say for what share of a kernel's time a unit of the core was busy."""

UNITS = {
    "aic_mac_ratio": "cube",
    "aic_mte2_ratio": "loads for the cube (MTE2)",
    "aic_mte1_ratio": "moves into the cube (MTE1)",
    "aic_fixpipe_ratio": "stores from the cube (FixPipe)",
    "aic_scalar_ratio": "scalar unit of the cube",
    "aiv_vec_ratio": "vector",
    "aiv_mte2_ratio": "loads (MTE2)",
    "aiv_mte3_ratio": "stores (MTE3)",
    "aiv_scalar_ratio": "scalar",
    # Older chips have one kind of core.
    "mac_ratio": "cube",
    "vec_ratio": "vector",
    "scalar_ratio": "scalar",
    "mte1_ratio": "moves into the cube (MTE1)",
    "mte2_ratio": "loads (MTE2)",
    "mte3_ratio": "stores (MTE3)",
}
