"""What the core itself offers, through the same hooks as any plugin."""

from evoplug.plugins.hooks import Factories, hookimpl


@hookimpl
def evoplug_dynamic_models() -> Factories:
    return {
        "arx": "evoplug.identification.linear:Arx",
        "identify": "evoplug.identification.model:Identifier",
        "narx": "evoplug.narx.model:Narx",
    }


@hookimpl
def evoplug_codecs() -> Factories:
    return {
        "arx": "evoplug.identification.linear:ArxCodec",
        "identify": "evoplug.identification.codec:IdentifierCodec",
        "narx": "evoplug.narx.codec:NarxCodec",
        "deap.logbook": "evoplug.saving.logbook_codec:LogbookCodec",
        "sklearn.elastic_net": "evoplug.saving.linear_codecs:ElasticNetCodec",
        "sklearn.lasso": "evoplug.saving.linear_codecs:LassoCodec",
        "sklearn.linear_regression": "evoplug.saving.linear_codecs:LinearRegressionCodec",
        "sklearn.ridge": "evoplug.saving.linear_codecs:RidgeCodec",
    }
