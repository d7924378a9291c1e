"""Real jobs of 4 steps an epoch, whose validation values follow a script."""

import torch
from helpers import needs
from tiny_models import examples, network

FRAMEWORKS = ("keras", "lightning", "huggingface")


def stopping(framework, *arguments, **options):
    return needs(f"coi_cli.live.{framework}").CoiStopping(*arguments, **options)


def keras_model(rate=0.01):
    keras = needs("keras")
    keras.utils.set_random_seed(0)
    layers = [keras.Input([8]), keras.layers.Dense(64, "tanh"), keras.layers.Dense(1)]
    model = keras.Sequential(layers)
    model.compile(keras.optimizers.Adam(rate), "mse")
    return model


def keras_fit(model, *callbacks, epochs=80, batch_size=16, **more):
    x, y, *validation = examples()
    options = {"verbose": 0, "shuffle": False, "validation_data": validation} | more
    return model.fit(x, y, batch_size, epochs, callbacks=list(callbacks), **options).history


class TrainerModel(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.network = network()

    def forward(self, x, labels):
        predicted = self.network(x)
        return {"loss": torch.nn.functional.mse_loss(predicted, labels), "logits": predicted}


def hf_trainer(folder, *callbacks, kind=None, **more):
    transformers, (x, y, val_x, val_y) = needs("transformers"), examples()
    train, val = (
        [{"x": a, "labels": b} for a, b in zip(*pair, strict=True)]
        for pair in [(x, y), (val_x, val_y)]
    )
    usual = {"eval_strategy": "epoch", "save_strategy": "epoch", "logging_steps": 3}
    usual |= {"num_train_epochs": 80, "learning_rate": 0.005, "lr_scheduler_type": "constant"}
    usual |= {"report_to": [], "disable_tqdm": True, "use_cpu": True}
    usual |= {"per_device_eval_batch_size": 64}
    arguments = transformers.TrainingArguments(str(folder), **(usual | more))
    sets = {"train_dataset": train, "eval_dataset": val}
    return (kind or transformers.Trainer)(TrainerModel(), arguments, **sets, callbacks=[*callbacks])


def scripted(framework, callback, values, folder, metric="loss", every=1, **more):
    """Train for as many evaluations as there are values. Gives the number that were made."""
    left, epochs = list(values), every * len(values)
    if framework == "keras":

        def script(epoch, logs):
            if "val_loss" in logs:
                logs[f"val_{metric}"] = left.pop(0)

        first = needs("keras").callbacks.LambdaCallback(on_epoch_end=script)
        model, others = keras_model(more.get("rate", 0.01)), more.get("callbacks", [])
        keras_fit(
            model, first, *others, callback, epochs=epochs, batch_size=8, validation_freq=every
        )
    elif framework == "lightning":
        job = needs("lightning_job")
        model = job.Model(lambda _: {f"val_{metric}": left.pop(0)})
        model.configure_optimizers = lambda: more.get("optimizers", job.Model.configure_optimizers)(
            model
        )
        options = {"check_val_every_n_epoch": every, "num_sanity_val_steps": 0}
        job.make_trainer(folder, callback, max_epochs=epochs, **options).fit(model)
    else:

        class Scripted(needs("transformers").Trainer):
            def evaluation_loop(self, *arguments, **more):
                output = super().evaluation_loop(*arguments, **more)
                output.metrics[f"eval_{metric}"] = left.pop(0)
                return output

        options = {"eval_strategy": "steps", "eval_steps": 4 * every, "save_strategy": "no"} | more
        hf_trainer(folder, callback, kind=Scripted, num_train_epochs=epochs, **options).train()
    return len(values) - len(left)
