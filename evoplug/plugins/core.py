"""What the core itself offers, through the same hooks as any plugin."""

from evoplug.plugins.hooks import Factories, hookimpl


@hookimpl
def evoplug_codecs() -> Factories:
    return {
        "narx": "evoplug.narx.codec:NarxCodec",
        "deap.logbook": "evoplug.codecs:LogbookCodec",
        "sklearn.elastic_net": "evoplug.codecs:ElasticNetCodec",
        "sklearn.lasso": "evoplug.codecs:LassoCodec",
        "sklearn.linear_regression": "evoplug.codecs:LinearRegressionCodec",
        "sklearn.ridge": "evoplug.codecs:RidgeCodec",
    }
