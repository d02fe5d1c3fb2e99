//! The model files of XGBoost, LightGBM and CatBoost.
